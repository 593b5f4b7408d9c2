"""The statistics of the correlation study (Sargin et al., sections 3 to 5), with controls."""

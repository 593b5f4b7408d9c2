"""`liptrace study`: which lip feature goes best with the sound (Sargin et al.)."""

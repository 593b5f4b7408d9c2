"""The hierarchical shape model of Xu, Du, Li and Hou, trained on the user's own labels.

In this package a point is x + iy, so that a similarity is one multiplication and one addition.
"""

"""What the labelling and the face trainers agree on."""

SETS = ("london", "cfp", "fairface", "clips", "lfw")
# The side of the square that holds each training face.
SQUARE_PX = 224
BACKGROUND_PX = 288

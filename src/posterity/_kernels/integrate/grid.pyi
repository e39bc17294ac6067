from enum import IntEnum

class Outcome(IntEnum):
    SETTLED = 0
    TOO_MANY_NODES = 1
    TOO_MANY_STEPS = 2
    UNBOUNDED = 3
    BEYOND_DOUBLES = 4

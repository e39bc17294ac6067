from enum import IntEnum

class Failure(IntEnum):
    IS_NAN = 1
    OVERFLOWS = 2

"""Calls one function that Numba caches, with an argument of each type that is named.

Prints the results, and Numba's own count of hits.
"""

import sys

import numba

VALUES = {"int": 3, "float": 0.5, "complex": 1j}


@numba.njit(cache=True)
def doubled(value):
    return value + value


print(*(doubled(VALUES[name]) for name in sys.argv[1:]), sum(doubled.stats.cache_hits.values()))

"""Where in a cube of mutation strengths a target stays reliable, from one trial at each point.

Every module below this one imports numpy and scipy.
"""

"""The exact sign test."""


def sign_test(wins: int, losses: int) -> float:
    """The chance of at least so many wins from a fair coin. Ties tell nothing, so are left out."""
    tosses = wins + losses
    ways, tail = 1, 0
    for lost in range(losses + 1):
        tail += ways
        ways = ways * (tosses - lost) // (lost + 1)
    return tail / (1 << tosses)

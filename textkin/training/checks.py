"""Checks on the settings that every kind of training takes."""

from textkin.errors import InputError, Option


def check_seed(seed: int) -> None:
    if type(seed) is not int or not 0 <= seed < 2**32:
        raise InputError(
            t"{Option('seed')} is {seed!r}. Give a whole number from 0 to 2^32 - 1.", param="seed"
        )


def check_one_judge(test: object, held_out: float | None) -> None:
    if test is not None and held_out is not None:
        raise InputError(
            t"Test data takes the place of a held-out share. Leave out {Option('held_out')}.",
            param="held_out",
        )

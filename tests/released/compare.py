"""Finds what a release offered and the present code does not. Additions are no loss.

A surface is nested JSON. Every key and every item of a list must still be there, and any other
value must be equal. Two keys are read differently:

    required    what a caller must give. It may shrink, and must not grow.
    order       what is found by its position. It may grow at the end only.
"""


def losses(then, now, path=()):
    """One line for each way in which `now` could break a user of `then`."""
    place = " > ".join(path)
    if isinstance(then, dict) and isinstance(now, dict):
        found = []
        for key, value in then.items():
            if key in now:
                found += losses(value, now[key], (*path, key))
            else:
                found.append(f"{' > '.join((*path, key))}: is gone")
        return found
    if isinstance(then, list) and isinstance(now, list):
        if path[-1] == "required":
            return [f"{place}: now includes {item!r}" for item in now if item not in then]
        if path[-1] == "order":
            return [] if now[: len(then)] == then else [f"{place}: was {then}, and is {now}"]
        return [f"{place}: has lost {item!r}" for item in then if item not in now]
    return [] if now == then else [f"{place}: was {then!r}, and is {now!r}"]

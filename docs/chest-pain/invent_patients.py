"""Prints patients.csv: 600 invented patients with chest pain, each with two troponins."""

import random

rng = random.Random(0)
print("age,hours_of_pain,trop,trop_2,diagnosis")
for _ in range(600):
    ill = rng.random() < 0.2
    age, hours = round(rng.gauss(66 if ill else 56, 11)), rng.randint(1, 9)
    usual = rng.lognormvariate(0.7 + age / 50, 0.7)
    per_hour = rng.lognormvariate(2.2, 0.7) if ill else 0
    samples = (usual + per_hour * at * 0.6 + rng.gauss(0, 1) for at in (hours - 1, hours + 1))
    first, second = ("<3" if value < 3 else round(value) for value in samples)
    print(age, hours, first, second, "infarction" if ill else "other", sep=",")

"""Reads what main.c printed, and checks that Python gives the same bits for each torque."""

import sys

import numpy as np

import hlite

control = hlite.open(sys.argv[1] if len(sys.argv) > 1 else "controller.hlite")
rows = np.loadtxt(sys.stdin, np.float32)
torques = np.zeros(40, np.float32)
for row in rows:
    torque, torques = control(torques, state=row[:2])
    hlite.testing.assert_equal(torque, row[2])
lean = np.arccos(-np.cos(rows[-1, 0]))
assert lean < 0.05, f"the pendulum ends {lean} from upright"
print(f"{len(rows)} torques have the same bits, and the pendulum stands")

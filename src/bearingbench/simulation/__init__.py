"""Simulated vibration: the physics, one rig and a fleet of rigs."""

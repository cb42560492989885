"""The dataset interface, its implementations and the signal store."""

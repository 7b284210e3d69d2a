"""The parts of the accuracy campaign: its applications, what a run is, how it is played, and the score."""

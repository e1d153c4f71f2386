"""The parts of `yarn-lab`, which is the command to run."""

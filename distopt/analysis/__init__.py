"""What can be learnt from a study's trials. `Result` is the way in."""

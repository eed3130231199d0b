"""From a user's files and lab sheets to a training set."""

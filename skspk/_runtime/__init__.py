"""Vector lanes, threads, compilation and progress bars: nothing about speech."""

"""The league's tasks and rivals, and a made-up bank."""

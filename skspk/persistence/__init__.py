"""A whole fitted system in one file, which runs no code when it is opened."""

from skspk.persistence.files import FORMAT_VERSION, editing, load, save

__all__ = ["FORMAT_VERSION", "editing", "load", "save"]

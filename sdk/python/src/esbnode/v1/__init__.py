"""The generated protocol. It is no part of the stable API."""

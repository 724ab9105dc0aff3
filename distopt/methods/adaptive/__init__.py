"""The adaptive sampling method of Heese and Bortz."""

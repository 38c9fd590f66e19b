"""This package has other threads wait before they would notice a set-up's trial calls."""

"""The weights that ship. `make weights` trains them."""

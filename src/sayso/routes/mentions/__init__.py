"""@mentions: finding them in a prompt, attaching them, and completing them."""

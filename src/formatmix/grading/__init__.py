"""Grade replies: rules first, then a panel of judges for what the rules are unsure of."""

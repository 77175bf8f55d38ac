"""What the product is measured against. The Python peers never import it."""

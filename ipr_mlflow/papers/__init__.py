"""The studies of the two papers behind the methods. The product does not depend on them."""

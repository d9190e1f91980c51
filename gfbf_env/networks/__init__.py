"""Reading a bot file's layers, and running them with products that skip zeros."""

"""Papadopoulos, Edwards and Murray: do committees of networks cover as they promise?"""

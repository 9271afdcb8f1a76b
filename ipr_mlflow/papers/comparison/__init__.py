"""Adomavicius and Wang: which way of estimating reliability works best?"""

"""The model test: random sites, crawled through random settings, stops and faults.

`python -m modelling FIRST LAST [CHECK...]`, in tests/, runs a range of seeds.
"""

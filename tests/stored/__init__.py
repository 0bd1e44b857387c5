"""Databases with open runs, as earlier versions left them. Every later migration must let those runs finish."""

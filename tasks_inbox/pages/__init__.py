"""The inbox: pages for people who have no access to the portal. They call the same functions as the API.

Every page works without JavaScript, and a GET changes nothing.
"""

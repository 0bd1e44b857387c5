"""Pages for people without an account: a public form, its receipt and status, and a guest's task.

Their addresses hold secrets, so no reply is cached, indexed or stored, and a GET changes nothing.
"""

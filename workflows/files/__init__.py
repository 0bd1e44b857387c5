"""Files: storing them, who may read them, and how long they last.

Run data only describes a file, and anybody can write such a description. What counts is the link between a file and a
run. It is made when someone who may read the file gives it to the run, and both readers and tools need it.
"""

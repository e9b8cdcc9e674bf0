"""Reading what earlier releases stored.

An upgrade converts a saved run once, to its record, populations and counts, and the run goes on under
today's plan. So does a run of this format whose strategies have since changed their `version`. No old
schedule, preset or algorithm is kept alive.
"""

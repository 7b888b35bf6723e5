"""From the user's data to the rows that spaces read, and back.

A table is a stream of Arrow batches. `summary.Survey` reduces each batch to a mergeable summary,
`decide.decide` turns the merged summary into a `preparation.Preparation`, and that encodes each
batch. All three are pure and picklable, so they run wherever the batches are.
"""

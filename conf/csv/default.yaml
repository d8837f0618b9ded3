# How import and inspect read a CSV log. Unset: by its header. Names ignore letter case, and * stands for anything.
_target_: pipeline.data.formats.csv_log.CsvSettings
actions: null # The action's columns, in order, as in [vx,vy] or cmd_*.
observations: null # The observed columns, in order. Unset: all with numbers that have no other use.
episode: null # The column that names each row's episode, or none.
time: null # The column that rises within an episode, or none.
reward: null # Or none.
success: null # The column whose last value in an episode is its label, or none.
separator: null # comma, semicolon, tab, bar or space.
decimal: null # point or comma.
encoding: utf-8-sig # UTF-8, with or without a byte order mark. Also utf-16, cp1252 and Python's others.

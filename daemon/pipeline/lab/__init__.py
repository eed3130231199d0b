"""The folders into which a lab's analysers export, whose values are imported with no command.

folders  The loop's side: the ledger of files, and the alarm `lab`.
intake   A folder's thread, which has each finished file read and gives the loop its values as commands.
reader   The process that reads the files.
"""

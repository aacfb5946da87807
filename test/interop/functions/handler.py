import glob
import socket
import time

from flask import request

with open(glob.glob("/secrets/*/password/WORD")[0]) as file:
    SECRET = file.read()


def main():
    time.sleep(int(request.args.get("workMs", 0)) / 1000)
    return {"version": "VERSION", "pod": socket.gethostname(), "secret": SECRET}

import socket
import time

from flask import request

with open("/secrets/default/password/WORD") as file:
    SECRET = file.read()


def main():
    time.sleep(int(request.args.get("workMs", 0)) / 1000)
    return {"version": "VERSION", "pod": socket.gethostname(), "secret": SECRET}

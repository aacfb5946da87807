import socket


def main():
    return {"pod": socket.gethostname()}

"""Self-signed certificates for OPC UA's two sides."""

import subprocess


def make_certificate(folder, name, uri, form="PEM", address="127.0.0.1"):
    """Write NAME.crt and NAME.key in PEM or DER, and return their paths."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}", "-outform", form]
    names = ["-addext", f"subjectAltName=IP:{address},URI:{uri}"]
    subprocess.run([*request, *names, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    pem = key.read_bytes()
    subprocess.run(["openssl", "pkey", "-outform", form, "-out", key], input=pem, check=True)
    return certificate, key

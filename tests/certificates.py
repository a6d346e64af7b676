"""TLS certificates for tests, made with the commands that the manual gives."""

import subprocess

from harness import code_blocks, need


def replaced(text, changes):
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, str(new))
    return text


def certificate(directory, name):
    """A node's, self-signed, and its key."""
    files = directory / f"{name}.crt", directory / f"{name}.key"
    command = [need("openssl"), "req", "-x509", "-newkey", "ec", "-nodes", "-subj", f"/CN={name}"]
    command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-addext", f"subjectAltName=DNS:{name}"]
    subprocess.run(
        [*command, "-out", files[0], "-keyout", files[1]], check=True, capture_output=True
    )
    return files


class ClientAuthority:
    def __init__(self, directory):
        need("openssl")
        directory.mkdir()
        self.directory, self.file = directory, directory / "client-authority.crt"
        create, self.issuing, _ = code_blocks("fleet.md", "Without MUNGE", "sh")
        self.run(create)

    def run(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self.directory, check=True, capture_output=True)

    def issue(self, name, subject=None, days=90):
        """A client's certificate and its key."""
        changes = {"/CN=alice": subject or f"/CN={name}", "alice.": f"{name}."}
        self.run(replaced(self.issuing, changes | {"-days 90": f"-days {days}"}))
        return self.directory / f"{name}.crt", self.directory / f"{name}.key"


def tls_config(workspace, authority):
    """The keys under [fleet] of a node that is called localhost."""
    own, key = certificate(workspace, "localhost")
    return (
        f'tls_certificate = "{own}"\ntls_key = "{key}"\ntls_client_authority = "{authority.file}"'
    )

import asyncio
import os
import ssl
import subprocess
import sys

import pytest

from forge.providers import create_provider
from tests.programs import program
from tests.providers.asking import ask


async def test_a_cancel_at_any_moment_leaves_the_provider_usable(serve):
    provider = create_provider("compat:m", base_url=serve(lambda _: "Fine").url)
    await ask(provider)
    for cycles in range(40):
        request = asyncio.create_task(ask(provider))
        for _ in range(cycles):
            await asyncio.sleep(0)
        request.cancel()
        await asyncio.wait([request])
        assert (await ask(provider)).text == "Fine"


@pytest.mark.slow
def test_a_certificate_is_checked(serve, tmp_path):
    """It takes a process, since the trusted certificates are read once."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    kind = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2"]
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([program("openssl"), "req", *kind, *names, *files], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    server = serve(["Private"], tls=tls)
    script = (
        "import sys, forge.providers\n"
        "provider = forge.providers.create_provider('openai:gpt-5.5', base_url=sys.argv[1])\n"
        "try: print(forge.DefaultAgent(provider).run_sync('Hello').text)\n"
        "except forge.errors.ForgeError as error: print(error)"
    )

    def said(**env):
        command = [sys.executable, "-c", script, server.url]
        return subprocess.check_output(command, env=os.environ | env, text=True)

    assert "Set SSL_CERT_FILE" in said() and not server.requests
    assert "Check SSL_CERT_FILE" in said(SSL_CERT_FILE=str(tmp_path / "missing.pem"))
    assert said(SSL_CERT_FILE=str(certificate)) == "Private\n"

"""TLS and Kerberos."""

from __future__ import annotations

import os
import shlex
import shutil
import sys

from .lab import PASSWORD, Lab
from .system import Settings, free_port, fresh, run, wait, write_xml

REALM = "LAB.TEST"
KRB5 = """[libdefaults]
default_realm = {realm}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_uri_lookup = false
dns_canonicalize_hostname = false
rdns = false
qualify_shortname = ""
udp_preference_limit = 1
[realms]
{realm} = {{
  kdc = {address}
  kdc_listen = {address}
  kdc_tcp_listen = {address}
  database_name = {home}/principal
  key_stash_file = {home}/stash
}}
[logging]
kdc = STDERR
"""


def set_up_tls(lab: Lab, hosts: list[str]) -> None:
    """Make a CA, and one certificate from it for every daemon."""
    home, ca = fresh(lab.root / "tls"), lab.root / "ca.pem"
    new = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", 365]
    run(*new, "-subj", "/CN=yarn-lab CA", "-keyout", home / "ca.key", "-out", ca, "-addext", "keyUsage=keyCertSign")
    run(*new, "-subj", "/CN=localhost", "-keyout", home / "key.pem", "-out", home / "cert.pem", "-CA", ca,
        "-CAkey", home / "ca.key", "-addext", "basicConstraints=CA:FALSE", "-addext", "extendedKeyUsage=serverAuth,clientAuth",
        "-addext", "subjectAltName=DNS:localhost," + ",".join(f"IP:{host}" for host in hosts))
    run("openssl", "pkcs12", "-export", "-inkey", home / "key.pem", "-in", home / "cert.pem", "-out", home / "keystore.p12",
        "-passout", f"pass:{PASSWORD}")
    run("keytool", "-importcert", "-noprompt", "-file", ca, "-keystore", home / "truststore.p12", "-storepass", PASSWORD)
    for side in ("server", "client"):
        write_xml(lab.root / "conf" / f"ssl-{side}.xml", {
            f"ssl.{side}.{store}.{key}": value for store in ("keystore", "truststore")
            for key, value in {"location": home / f"{store}.p12", "password": PASSWORD, "type": "pkcs12"}.items()})


def set_up_kerberos(lab: Lab, hosts: list[str]) -> Settings:
    """Start a KDC, log alice in, and return what core-site.xml needs for SPNEGO on the web ports."""
    if not all(map(shutil.which, ["krb5kdc", "kadmin.local", "kinit"])):
        sys.exit("yarn-lab: --kerberos needs MIT Kerberos (on Debian: krb5-kdc krb5-admin-server krb5-user)")
    home = fresh(lab.root / "krb5")
    (home / "krb5.conf").write_text(KRB5.format(realm=REALM, address=f"127.0.0.1:{free_port()}", home=home))
    lab.state["env"] = {"KRB5_CONFIG": f"{home}/krb5.conf", "KRB5_KDC_PROFILE": f"{home}/krb5.conf"}
    os.environ.update(lab.state["env"])
    run("kdb5_util", "create", "-s", "-P", PASSWORD)
    services = ["yarn/localhost", *(f"HTTP/{host}" for host in ["localhost", *hosts])]
    run("kadmin.local", "-p", "lab", stdin="".join(f"addprinc -randkey {s}\nktadd -k {home}/keytab {s}\n" for s in services))
    lab.state["commands"]["kdc"] = ["krb5kdc", "-n"]
    lab.start("kdc")
    wait("the KDC", lambda: lab.state["env"].update(lab.ticket("alice", "cc")) or True)
    os.environ.update(lab.state["env"])
    (lab.root / "env").write_text("".join(f"export {k}={shlex.quote(v)}\n" for k, v in lab.state["env"].items()))
    return {
        "hadoop.http.filter.initializers": "org.apache.hadoop.security.AuthenticationFilterInitializer",
        "hadoop.http.authentication.type": "kerberos",
        "hadoop.http.authentication.simple.anonymous.allowed": "false",
        "hadoop.http.authentication.kerberos.principal": "*",
        "hadoop.http.authentication.kerberos.keytab": home / "keytab",
    }

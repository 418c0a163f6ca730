"""Hosts that are network namespaces on a bridge. The bridge is in a namespace too, which is called the switch."""
import secrets
import shutil
import subprocess

# This subnet exists only inside the namespaces, which have no way out. The hosts' addresses count from 1.
SUBNET = "10.77.0"


def ip(command):
    subprocess.run(["ip", *command.split()], check=True, capture_output=True, text=True)


def inside(namespace):
    """Returns the words that run a command there."""
    return ["ip", "netns", "exec", namespace]


def set_link(switch, index, state):
    """Sets the switch's port for that host `up` or `down`."""
    ip(f"-n {switch} link set port{index} {state}")


def connect_hosts(test, count):
    """Returns the names of the switch and of the hosts, which last as long as the test. Skips it if they cannot be made."""
    if not shutil.which("ip"):
        test.skipTest("iproute2 is not installed")
    switch = f"sspfw{secrets.token_hex(4)}"
    hosts = [switch + chr(ord("a") + index) for index in range(count)]
    try:
        for name in switch, *hosts:
            ip(f"netns add {name}")
            test.addCleanup(ip, f"netns delete {name}")
            ip(f"-n {name} link set lo up")
        ip(f"-n {switch} link add switch up type bridge")
        ip(f"-n {switch} address add {SUBNET}.100/24 dev switch")
        for index, name in enumerate(hosts):
            ip(f"-n {switch} link add port{index} up master switch type veth peer name cable netns {name}")
            ip(f"-n {name} address add {SUBNET}.{index + 1}/24 dev cable")
            ip(f"-n {name} link set cable up")
        subprocess.run([*inside(switch), "true"], check=True, capture_output=True, text=True)
    except subprocess.CalledProcessError as error:
        test.skipTest(f"cannot make network namespaces: {error.stderr.strip()}")
    return switch, hosts

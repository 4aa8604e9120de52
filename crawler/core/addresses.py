"""Which addresses a site may lead the crawler to."""

from ipaddress import IPv4Address, IPv6Address, IPv6Network

from .urls import ip_address

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")


def is_public(host: str) -> bool:
    """Whether an IP address is on the public internet. An IPv4 address inside an IPv6 one decides."""
    address = ip_address(host)
    if isinstance(address, IPv6Address):
        inner = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or inner or address
    if address is None or (isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST):
        return False
    # Older Pythons call most of 192.0.0.0/24 global, though IANA keeps it for protocol assignments.
    return address.is_global and not address.is_multicast and not str(address).startswith("192.0.0.")


def is_loopback(host: str) -> bool:
    """Whether a host's very name says that it is this machine (RFC 6761, section 6.3)."""
    address = ip_address(host)
    return address.is_loopback if address else host == "localhost" or host.endswith(".localhost")


def is_plainly_private(host: str) -> bool:
    """What can be told without a look-up, as when a proxy does the connecting."""
    return not is_public(host) if ip_address(host) else is_loopback(host)

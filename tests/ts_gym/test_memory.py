import pytest

from ts_gym import checks, memory

MB = 10**6
V1 = "memory/", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_", 2**63 - 4096
V2 = "", "memory.max", "memory.current", "", "max"


@pytest.mark.parametrize("limited", ["", "pod", "pod/job"])
@pytest.mark.parametrize(
    ("line", "names"), [("3:cpu:/\n4:memory:/pod/job", V1), ("0::/pod/job", V2)]
)
def test_a_containers_limit_is_checked(line, names, limited, tmp_path, monkeypatch):
    mount, limit, use, prefix, unlimited = names
    for group in "", "pod", "pod/job":
        (folder := tmp_path / mount / group).mkdir(exist_ok=True)
        (folder / limit).write_text(f"{1000 * MB if group == limited else unlimited}\n")
        (folder / use).write_text(f"{900 * MB}\n")
        cache = f"{prefix}active_file {50 * MB}\n{prefix}inactive_file {150 * MB}\n"
        (folder / "memory.stat").write_text(f"{prefix}shmem {100 * MB}\n{cache}")
    (tmp_path / "membership").write_text(line)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    checks.fits_in_memory("it", 299 * MB // 8)
    with pytest.raises(ValueError, match=r"only 0\.3 GB is free"):
        checks.fits_in_memory("it", 301 * MB // 8)

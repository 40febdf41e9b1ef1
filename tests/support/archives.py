"""A loopback stand-in for every remote archive.

Files that come from the public test data are recordings. All else here is SYNTHETIC: built from
the services' documented formats, and never compared with a live reply.
"""

import csv
import gzip
import hashlib
import json
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from reads2de.archives import hosts


class ArchiveServer(ThreadingHTTPServer):
    """Serves `files` by their public URL. `faults[url]` lists faults, one per response."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.faults = defaultdict(list)
        self.requests = []  # (public URL, headers)
        self.ena_rows = []
        self.on_request = lambda url: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def environment(self):
        mirrors = {
            variable: f"{self.address}/{base.removeprefix('https://')}"
            for base, variable in hosts.MIRROR_VARIABLES.items()
        }
        # Should a request miss the mirrors, it ends here too, and is refused.
        proxies = dict.fromkeys(("https_proxy", "http_proxy"), self.address)
        return mirrors | proxies | {"no_proxy": "127.0.0.1"}

    def find_requests(self, text):
        return [url for url, _ in self.requests if text in url]

    def build_response(self, url):
        base, query = url.partition("?")[0], dict(parse_qsl(urlsplit(url).query))
        if base in self.files:
            return self.files[base]
        if base == f"{hosts.ENA}/filereport":
            fields = query["fields"].split(",")
            rows = [row for row in self.ena_rows if query["accession"] in row.values()]
            lines = [fields, *([row.get(field, "") for field in fields] for row in rows[::-1])]
            return "".join("\t".join(line) + "\n" for line in lines).encode()
        if base == f"{hosts.EUTILS}/esearch.fcgi":
            return b'{"esearchresult": {"idlist": []}}'
        if base == f"{hosts.SRA_LOCATOR}/retrieve":
            return b'{"version": "2", "result": [{"status": 404, "msg": "No data"}]}'
        return None

    def add_run(self, run, files, experiment="SRX1", study="SRP1", platform="ILLUMINA"):
        """`files` maps a suffix, such as "_1", to the file's bytes."""
        paths = [f"ftp.sra.ebi.ac.uk/vol1/fastq/{run}/{run}{suffix}.fastq.gz" for suffix in files]
        self.files.update(zip((f"https://{path}" for path in paths), files.values(), strict=True))
        self.ena_rows.append(
            {
                "run_accession": run,
                "experiment_accession": experiment,
                "secondary_study_accession": study,
                "instrument_platform": platform,
                "fastq_ftp": ";".join(paths),
                "fastq_md5": ";".join(map(compute_md5, files.values())),
                "fastq_bytes": ";".join(str(len(content)) for content in files.values()),
            }
        )
        return [f"https://{path}" for path in paths]

    def add_run_table(self, path):
        """Synthetic ENA rows with the true accessions of a recorded SRA run table."""
        for row in read_rows(path, ","):
            self.add_run(row["Run"], {"": b"reads"}, row["Experiment"], row["SRA Study"])

    def add_sra_archive(self, run, content):
        link = f"{hosts.SRA_FILES}/sra/{run}/{run}"
        file = {"type": "sra", "size": len(content), "md5": compute_md5(content)}
        files = [
            file | {"noqual": True, "locations": [{"link": f"{link}.lite"}]},
            file | {"locations": [{"link": f"{link}.paid", "payRequired": True}, {"link": link}]},
        ]
        self.files[link] = content
        build_response = {
            "version": "2",
            "result": [{"bundle": run, "status": 200, "files": files}],
        }
        self.files[f"{hosts.SRA_LOCATOR}/retrieve"] = json.dumps(build_response).encode()

    def add_soft(self, accession, content):
        self.files[f"{get_series_url(accession)}/soft/{accession}_family.soft.gz"] = content

    def add_series(self, accession, samples, files=None, relation="SRA: ?term=SRP1"):
        """A synthetic series. Sample n is GSMn and SRXn; its dict overrides the SOFT attributes."""
        lines = [f"^SERIES = {accession}", "!Series_title = A synthetic series"]
        lines.append(f"!Series_relation = {relation}")
        for name, content in (files or {}).items():
            url = f"{get_series_url(accession)}/suppl/{name}"
            self.files[url] = content
            lines.append(f"!Series_supplementary_file = {url.replace('https:', 'ftp:')}")
        for number, overrides in enumerate(samples, start=1):
            attributes = {
                "title": f"sample {number}",
                "type": "SRA",
                "organism_ch1": "Mus musculus",
                "platform_id": "GPL1",
                "library_strategy": "RNA-Seq",
                "relation": f"SRA: https://www.ncbi.nlm.nih.gov/sra?term=SRX{number}",
            } | overrides
            lines.append(f"^SAMPLE = {attributes.pop('accession', f'GSM{number}')}")
            for key, values in attributes.items():
                values = [values] if isinstance(values, str) else values
                lines += [f"!Sample_{key} = {value}" for value in values]
        self.add_soft(accession, gzip.compress("\n".join([*lines, ""]).encode()))

    def add_ensembl(self, release_url, species, genome, annotation):
        stem = f"{species.capitalize()}.Build1"
        directories = {
            f"fasta/{species}/dna": {f"{stem}.dna.toplevel.fa.gz": genome},
            f"gtf/{species}": {f"{stem}.abinitio.gtf.gz": b"", f"{stem}.62.gtf.gz": annotation},
        }
        for directory, files in directories.items():
            self.add_ensembl_directory(f"{release_url}/{directory}", files)

    def add_ensembl_directory(self, url, files):
        lines = []
        for name, uncompressed in files.items():
            content = self.files[f"{url}/{name}"] = gzip.compress(uncompressed, 1)
            lines.append(
                f"{compute_reference_bsd_sum(content):05} {-(-len(content) // 1024):5} {name}\n"
            )
        self.files[f"{url}/CHECKSUMS"] = "".join(lines).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, f"https:/{self.path}"
        if prefix := re.fullmatch(r"bytes=0-(\d+)", self.headers.get("Range", "")):
            self._send(206, {}, server.files[url][: int(prefix[1]) + 1])  # a check, not a download
            return
        server.requests.append((url, self.headers))
        server.on_request(url)
        faults = server.faults[url.partition("?")[0]]
        fault = faults.pop(0) if faults else None
        content = server.build_response(url)
        if isinstance(fault, int) or content is None:
            self._send(fault or 404, {"Retry-After": "1"} if fault == 429 else {}, b"")
            return
        headers = {"ETag": f'"{compute_md5(content)}"'}
        if fault == "corrupt":
            content = content[:-1] + bytes([content[-1] ^ 1])
        elif fault == "html":
            content = b"<!DOCTYPE html>\n<html><body>Are you a robot?</body></html>"
        status = 200
        byte_range = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        current = self.headers.get("If-Range", headers["ETag"]) == headers["ETag"]
        if byte_range and current and fault != "no-ranges":
            start = int(byte_range[1])
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
            status, content = 206 if start < len(content) else 416, content[start:]
        self._send(status, headers, content, fault or "")

    def _send(self, status, headers, content, fault=""):
        self.send_response(status)
        if "no-length" not in fault:
            self.send_header("Content-Length", str(len(content)))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if "headers-only" not in fault:
            self.wfile.write(content[: len(content) // 2] if "cut" in fault else content)

    def log_message(self, *_):
        pass


def get_series_url(accession):
    return f"{hosts.GEO}/series/{accession[:3]}{accession[3:-3]}nnn/{accession}"


def compute_md5(content):
    return hashlib.md5(content).hexdigest()


def compute_reference_bsd_sum(content):
    total = 0
    for byte in content:
        total = (total // 2 + total % 2 * 32768 + byte) % 65536
    return total


def read_rows(path, delimiter="\t"):
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    return list(csv.DictReader(lines, delimiter=delimiter))

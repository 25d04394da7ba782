# The first stage compiles the embedded engine where no wheel fits.
FROM python:3.12-bookworm AS install
COPY pyproject.toml constraints.txt README.md /source/
COPY src /source/src
RUN python -m venv /engram && /engram/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.12-slim-bookworm
RUN apt-get update && apt-get install --yes --no-install-recommends git libgomp1 && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home engram && install -d -o engram -m 700 /data
COPY --from=install /engram /engram
ENV PATH=/engram/bin:$PATH ENGRAM_DB=/data/engram.db ENGRAM_CACHE=/data/cache
USER engram
VOLUME /data
EXPOSE 8765
ENTRYPOINT ["engram"]
CMD ["serve", "--host", "0.0.0.0"]

# Any image with python3 (3.11 or later) and its venv module will do.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS libraries
WORKDIR /src
RUN python3 -m venv /opt/workup
ENV PATH=/opt/workup/bin:$PATH

# The dependencies get layers of their own, so that a change of code rebuilds quickly.
COPY pyproject.toml constraints.txt ./
RUN python -c "import re, tomllib; p = tomllib.load(open('pyproject.toml', 'rb')); \
print(*(d for d in p['project']['dependencies'] \
if re.match(r'[\w-]+', d)[0] not in p['tool']['workup']['training-only']), sep='\n')" > serving.txt \
    && pip install --no-cache-dir --constraint constraints.txt --requirement serving.txt

FROM libraries AS serving-packages
COPY . .
RUN pip install --no-cache-dir --no-deps . && pip uninstall --yes pip setuptools

FROM libraries AS all-packages
COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt .

FROM ${BASE} AS runtime
RUN useradd --uid 10001 --user-group --no-log-init --home-dir /data --shell /usr/sbin/nologin workup \
    && install -d -o workup -g workup -m 700 /data

# On this address the service refuses to start until it has a key or an identity provider.
ENV PATH=/opt/workup/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    WORKUP_HOST=0.0.0.0 \
    WORKUP_PORT=8000
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['WORKUP_PORT']), timeout=4); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["workup"]
CMD ["serve"]

# Serves and runs the commands on its database. It has no library for training.
FROM runtime AS serve
COPY --from=serving-packages /opt/workup /opt/workup

# The default target: it also trains.
FROM runtime AS full
COPY --from=all-packages /opt/workup /opt/workup

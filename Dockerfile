FROM python:3.12-slim AS build
COPY . /source
RUN python -m venv /opt/reflexion && /opt/reflexion/bin/pip install --no-cache-dir "/source[openai,postgres]"

FROM python:3.12-slim
COPY --from=build /opt/reflexion /opt/reflexion
RUN useradd --create-home --uid 10001 reflexion
USER 10001
WORKDIR /home/reflexion
ENV PATH=/opt/reflexion/bin:$PATH
EXPOSE 8765
HEALTHCHECK --interval=10s --timeout=8s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8765); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["reflexion"]
CMD ["serve", "--http", "--host", "0.0.0.0"]

FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY config config
COPY workflows workflows
COPY connectors connectors
COPY tasks_inbox tasks_inbox
COPY templates templates
COPY static static
RUN python -m venv /opt/stepwell \
    && /opt/stepwell/bin/pip install --no-cache-dir --constraint constraints.txt '.[s3]'

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home stepwell
COPY --from=build /opt/stepwell /opt/stepwell
ENV PATH=/opt/stepwell/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
# STEPWELL_MODULES are looked for here.
WORKDIR /home/stepwell
EXPOSE 8000
ENTRYPOINT ["stepwell"]
CMD ["web", "--host", "0.0.0.0"]

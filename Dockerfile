FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/autonomy \
    && /opt/autonomy/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim-bookworm
# The agent's commands see this image's /usr, so add here the programs that they need. Python and npm packages they
# install themselves.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap git nodejs npm \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home autonomy \
    && install --directory --owner autonomy --group autonomy --mode 700 /data
COPY --from=build /opt/autonomy /opt/autonomy
ENV PATH=/opt/autonomy/bin:$PATH AUTONOMY_DATA_DIR=/data PYTHONUNBUFFERED=1
USER autonomy
WORKDIR /home/autonomy
VOLUME /data
EXPOSE 8000
CMD ["autonomy", "up", "--host", "0.0.0.0"]

"""The Streamlit app: its settings, its routes and the guard in front of both."""

from functools import partial

import streamlit as st
from starlette.middleware import Middleware
from starlette.responses import JSONResponse
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send
from streamlit.web.bootstrap import load_config_options

from antrum import Project
from antrum.links import ADDRESS
from antrum_dashboard import pages
from antrum_dashboard.api import build_api
from antrum_dashboard.guard import Access, Guard
from antrum_dashboard.pages.review import EDITOR

SETTINGS = {
    "browser.gatherUsageStats": False,
    "browser.serverAddress": ADDRESS,
    "client.showErrorLinks": False,
    "client.showErrorDetails": "type",
    "client.toolbarMode": "minimal",
    "global.developmentMode": False,
    "logger.hideWelcomeMessage": True,
    "logger.level": "warning",
    "server.address": ADDRESS,
    "server.baseUrlPath": "",
    "server.enableAgentApi": False,
    "server.enableStaticServing": False,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "theme.backgroundColor": "#14171c",
    "theme.base": "dark",
    "theme.baseFontSize": 15,
    "theme.font": "sans-serif",
    "theme.primaryColor": "#2f93cf",
    "theme.secondaryBackgroundColor": "#242a33",
}
"""These override whatever the user's own Streamlit settings say."""

HOST_CONFIG = {"allowedOrigins": [], "blockErrorDialogs": True, "metricsUrl": "off"}
"""Streamlit's page asks for this as it starts. Its dialog about a lost connection would stop the drawing."""


def _with_host_config(app: ASGIApp) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        asked = scope["type"] == "http" and scope["path"] == "/_stcore/host-config"
        await (JSONResponse(HOST_CONFIG) if asked else app)(scope, receive, send)

    return answer


def build_app(project: Project, access: Access) -> st.App:
    load_config_options(SETTINGS | {"server.port": access.port})
    return st.App(
        partial(pages.show, project, access),
        routes=[Mount("/api", build_api(project)), Mount("/editor", StaticFiles(directory=EDITOR))],
        middleware=[Middleware(Guard, access), Middleware(_with_host_config)],
    )

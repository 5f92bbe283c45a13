"""The Streamlit app: its settings, its routes and the guard in front of both."""

from functools import partial

import streamlit as st
from starlette.middleware import Middleware
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from streamlit.web.bootstrap import load_config_options

from antrum.services import Services
from antrum_dashboard import page
from antrum_dashboard.api import build_api
from antrum_dashboard.guard import ADDRESS, Access, Guard

SETTINGS = {
    "browser.gatherUsageStats": False,
    "browser.serverAddress": ADDRESS,
    "client.showErrorLinks": False,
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
    "theme.font": "sans-serif",
    "theme.primaryColor": "#56b4e9",
}
"""These override whatever the user's own Streamlit settings say."""


def build_app(services: Services, access: Access) -> st.App:
    load_config_options(SETTINGS | {"server.port": access.port})
    return st.App(
        partial(page.review, services.settings.name),
        routes=[Mount("/api", build_api(services)), Mount("/editor", StaticFiles(directory=page.EDITOR))],
        middleware=[Middleware(Guard, access)],
    )
